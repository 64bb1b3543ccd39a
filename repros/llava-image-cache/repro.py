"""SGLang's prefix cache takes one image for the start of another (sgl-project/sglang#273)."""

import math
from dataclasses import replace
from functools import partial

import checkpoint
import keys
from checks import GREEDY, Judge
from prompts import WORDS, Prompt, crowd, near_copies, pair, png, words
from reference import Reference
from server import Server

import repro_probe as probe

params, seed = probe.params, probe.seed
TILED, CACHE, COLLIDE = (
    params["model"] == "llava-v1.6",
    params["radix_cache"],
    params["images"] == "colliding",
)

if params["scale"] == "tiny":
    path = tokenizer_path = checkpoint.write(params["model"], seed)
else:
    path = params["model.path"]
    tokenizer_path = path if TILED else "llava-hf/llava-1.5-7b-hf"  # LLaVA-1.5 has no processor of its own
    if "llava" not in path:
        probe.skip('SGLang ignores images unless model.path contains "llava"')
reference = Reference(path, tokenizer_path, probe.device)
server = Server(path, tokenizer_path, CACHE)
judge = Judge(server, reference)
vocabulary = reference.config.vocab_size

# The report: the same prompt about one image and then another.
width, height = map(int, params["image_size"].split("x"))
images = pair(png(width, height, seed), png(width, height, seed + 1), vocabulary, COLLIDE)
system, question = words(params["system_tokens"], seed), words(params["question_tokens"], seed + 1)
first, second = (Prompt(system, None if params["images"] == "none" else each, question) for each in images)
ask = judge.choose if params["call"] == "choices" else judge.generate
ask("the first image", first)
ask("the second image", second)

# What that left in the cache is used again, and nothing prints.
judge.generate("the second image again", replace(second, question=words(8, seed + 2)))

# Nor does it for a request that is second in its batch, where the error lands on its neighbour.
server.flush()
judge.generate("the first image alone", replace(first, question=" yes"))
neighbour = replace(first, question=" no" + words(8, seed + 3))
judge.generate("both in one batch", neighbour, replace(second, question=" yes"))
judge.expect_reuse("the first image again", neighbour, CACHE)

# The remaining cases take small images. LLaVA-1.5 would pad a thin one with the same grey for all.
small_png = partial(png, 336, 28 if TILED else 336)
small = [small_png(seed + 2 + number) for number in range(17)]
short = Prompt(" what is", small[0], " is the cat on a")
server.flush()
judge.score("a scored prompt", short)
if CACHE:  # without it, this release ignores where scoring should start
    judge.choose("choices without an image", replace(short, image=None))

# One pair proves little: any change to the hash would separate it.
if COLLIDE and judge.all_right:
    # An image's id must not be that of a word.
    server.flush()
    for word in WORDS:
        server.generate(text=f"{short.system} {word}", sampling_params={"max_new_tokens": 0})
    for image in small[:3]:
        judge.generate("an image where a word was", replace(short, image=image))
    # Nor are a few more bits enough.
    server.flush()
    one, other = pair(small[0], small[1], math.lcm(vocabulary, 2**20, 32_000), collide=True)
    for image in (one, other):
        judge.generate("hashes that share 20 bits", replace(short, image=image))
    # Keeping the second of them away from the cache is no fix.
    repeats = replace(short, image=one, question=" yes"), replace(short, image=other, question=" no")
    judge.generate("the second of a pair again", repeats[1])
    judge.expect_reuse("the second of a pair again", repeats[1], CACHE)
    # On a cold cache the two meet only as they are stored, and the harm shows in the repeat.
    server.flush()
    judge.generate(
        "a pair on a cold cache", *(replace(each, question=" a" + each.question) for each in repeats)
    )
    judge.generate("a pair on a cold cache, again", *repeats)
    # The tiny vocabulary has 16 tokens, so two of 17 images must share any id that is taken from it.
    server.flush()
    for number, image in enumerate(small):
        judge.generate(f"image {number} of a stream", replace(short, image=image))
        again = replace(short, image=image, question=" no")
        judge.generate(f"image {number} of a stream again", again)
        # This takes the id that SGLang gave the image, so it holds for any hash and any vocabulary.
        if worded := judge.lookalike(again):
            judge.generate("a word where an image was", worded)

# A new key has collisions of its own: a short one among many images, and a partial one among near copies.
if COLLIDE and CACHE and judge.all_right:
    many = crowd(*((48, 4) if TILED else (8, 8)), seed)
    keys.expect_wide(judge, [replace(short, image=each) for each in (one, other, *many)], params["id_bits"])
    copies = near_copies(*((672, 28) if TILED else (336, 336)), seed)
    keys.expect_apart(judge, [replace(short, image=each) for each in copies])

# The cached part of a prompt can end inside an image, or far before it, without any collision.
if params["neighbours"] and CACHE and judge.all_right:
    server.flush()
    judge.choose("choices about an image", short)
    ending = replace(short, image=small[1], question="")
    for case in ("a prompt that ends in its image", "a prompt that ends in its image, again"):
        judge.generate(case, ending)
    judge.score_from_the_end("the end of an image, scored", ending)
    for image in small[2:4]:
        judge.generate("an image after 600 tokens", replace(short, system=words(600, seed), image=image))


def two_questions_each() -> int:
    server.flush()
    prompts = [
        replace(each, question=word + question) for word in (" yes", " no") for each in (first, second)
    ]
    for each in prompts:
        server.generate(text=each.text, image_data=each.image_data, sampling_params=GREEDY)
    return len(prompts)


if judge.all_right:
    probe.measure("requests/s", two_questions_each)
server.close()
