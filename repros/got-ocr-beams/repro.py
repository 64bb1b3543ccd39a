"""ms-swift gives GOT-OCR2 one image for a prompt's several beams (modelscope/ms-swift#7789)."""

import json
import random
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import checkpoints
from checks import NATIVE, QUERIES, Case, Page, check, common_words, unseen_mistakes, with_stop_word
from PIL import ImageDraw
from swift.cli.infer import infer_main

import repro_probe as probe
from tiny.images import picture


def page(number: int) -> Page:
    """Letters on coloured squares. The queries differ in length, so a batch is padded."""
    image, path = picture(128, 128, probe.seed + number, cell=32), Path(f"page{number}.png").resolve()
    letters = random.Random(probe.seed + number).choices("abcdefghijklmnopqrstuvwxyz    ", k=20)
    ImageDraw.Draw(image).text((4, 56), "".join(letters), fill="black")
    image.save(path)
    return Page(QUERIES[number % 2], path)


def request(page: Page) -> dict[str, object]:
    message = {"role": "user", "content": f"<image>{page.query}" if page.image else page.query}
    return {"messages": [message], "images": [str(page.image)] if page.image else []}


def arguments(case: Case, folder: Path) -> list[str]:
    """Those of the report's `swift infer`, with its data set and results in `folder`."""
    (folder / "test.jsonl").write_text("".join(json.dumps(request(each)) + "\n" for each in case.pages))
    options = {
        "--adapters": case.checkpoint.adapter,
        "--temperature": 0,
        "--num_beams": case.beams,
        "--repetition_penalty": case.penalty,
        "--val_dataset": folder / "test.jsonl",
        "--max_new_tokens": probe.params["max_new_tokens"],
        "--stream": "false",
        "--result_path": folder / "results.jsonl",
        "--torch_dtype": probe.params["dtype"],
        "--max_batch_size": case.batch,
    }
    words = [str(word) for option in options.items() for word in option]
    return words + (["--stop_words", *case.stop_words] if case.stop_words else [])


def run(name: str, case: Case) -> bool:
    """`swift infer` starts a new Python only to call `infer_main`, which would import everything again."""
    folder = Path(tempfile.mkdtemp(dir=Path.cwd()))
    infer_main(arguments(case, folder))
    with (folder / "results.jsonl").open() as results:
        return check(name, case, [json.loads(line)["response"] for line in results])


BEAMS, PAGES = probe.params["num_beams"], tuple(map(page, range(4)))
published = checkpoints.published(probe.params["model.path"]) if probe.params["scale"] == "full" else None

# Where the batch size divides beams - 1, a tiled list gives each prompt its own image by luck.
size = 3 if (BEAMS - 1) % 3 else 4
batched = Case(published or checkpoints.tiny(width=64, layers=2), PAGES[:size], batch=size)


def check_cases() -> None:
    reported = Case(published or checkpoints.tiny(width=1024, layers=1), PAGES[:1])
    passed = [run("the report's command matches transformers", reported)]

    others = [batched]
    if BEAMS > 1:
        # The report's penalty is so mild that losing it may change no answer.
        others.append(replace(batched, beams=3 if BEAMS == 2 else 2, penalty=batched.penalty + 1))
    if not NATIVE:  # whose template takes no prompt without an image
        others.append(Case(batched.checkpoint, (Page(QUERIES[0], None),)))
    passed += [run("other batches match transformers", case) for case in others]

    ending = published or checkpoints.tiny(width=64, layers=2, end_for=common_words(batched)[0])
    stopping = [Case(ending, PAGES[:3]), with_stop_word(batched)]
    passed += [run("answers that stop early match transformers", case) for case in stopping]

    if all(passed) and BEAMS > 1 and (unseen := unseen_mistakes([*others, *stopping])):
        probe.skip(f"these pages would not show {' or '.join(unseen)}; try another seed")


if not probe.is_only_timed:
    check_cases()
# The command's own class, wherever this release keeps it, so that loading the model is not timed.
command = sys.modules[infer_main.__module__].SwiftInfer(arguments(batched, Path.cwd()))
settings = command.args.get_request_config()
probe.measure("tokens/s", lambda: command.infer([request(PAGES[0])], settings)[0].usage.completion_tokens)
