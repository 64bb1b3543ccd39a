import pytest


@pytest.fixture
def catalog(lab):
    lab.bug()
    lab.bug(name="silent", signature={"check": "mean is right"}, defaults=[{"backend": "vllm"}])
    lab.bug(name="stuck", signature=None, hang=True, environment={"under_test": ["MS_Swift==3.0"]})
    lab.bug(name="leaky", signature={"leak": True}, sides={"after": {"install": ["bolt>=2"]}})
    lab.bug(name="unsigned", signature=None)
    return lab


@pytest.mark.parametrize(
    ("filters", "bugs"),
    [
        ("--package ms-swift", "stuck"),
        ("--package BOLT --package ms.swift", "leaky stuck"),
        ("--backend vLLM --backend swift", "silent stuck"),
        ("--symptom crash", "toy unsigned"),
        ("--symptom wrong --backend vllm", "silent"),
        ("--symptom Hang --symptom memory", "leaky stuck"),
    ],
)
def test_a_bug_is_listed_if_it_has_one_value_of_each_filter(catalog, filters, bugs):
    listed = catalog.repro("list", "--no-builtin", "--json", *filters.split()).json["bugs"]
    assert [bug["id"] for bug in listed] == bugs.split()


def test_a_filtered_run_names_a_bad_config_and_stores_a_request_for_one_bug(lab):
    lab.bug()
    lab.bug(name="silent", signature={"check": "mean is right"})
    lab.bug(name="faulty", signature=["crash"])
    result = lab.repro("run", "--all", "--no-builtin", "--symptom", "crash", "--json")
    (comparison,) = result.json["comparisons"]
    assert comparison["request"]["bugs"] == ["toy"]
    assert not comparison["request"].keys() & {"builtin", "symptoms"}
    assert "faulty" in result.err


@pytest.mark.parametrize(
    ("words", "error"),
    [
        ("list --package nothing", "no bug fits"),
        ("run --all --backend vlm", "unknown backend 'vlm'; nearest: vllm"),
        ("nightly toy --symptom crash", "--symptom narrows a run of all bugs"),
    ],
)
def test_a_filter_that_cannot_apply_is_refused(catalog, words, error):
    assert error in catalog.repro(*words.split()).err
