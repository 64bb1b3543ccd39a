title: Datasets takes the local disk for a remote one under fsspec 2023.10
report: https://github.com/huggingface/datasets/issues/6352

command: |
  python - <<'END'
  import datasets

  rows = datasets.load_dataset("json", data_files="rows.jsonl", split="train")
  rows.save_to_disk("memory://rows")
  for name, each in {"loaded": rows, "remote": datasets.load_from_disk("memory://rows")}.items():
      each.to_pandas().to_json(f"{name}.jsonl", orient="records", lines=True)
  END
  diff rows.jsonl loaded.jsonl
  diff rows.jsonl remote.jsonl

signature:
  type: NotImplementedError
  message: Loading a dataset cached in a LocalFileSystem is not supported
  file: datasets/builder.py
  function: as_dataset
checks:
  - diff rows.jsonl loaded.jsonl
  - diff rows.jsonl remote.jsonl

environment:
  python: ">=3.11,<3.13"
  as_of: 2023-12-01
  under_test: [datasets==2.14.4]
  requirements: [fsspec==2023.10.0]

sides:
  after:
    about: the release that takes a tuple of protocols
    install: [datasets==2.14.6]
    expect: fixed

stand_ins:
  - name: dataset
    detail: three rows in a local file, for the report's wikitext

cpu_only: datasets has no GPU code
