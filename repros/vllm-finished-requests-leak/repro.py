"""With prefix caching a finished request refers to itself, and keeps its image (vllm-project/vllm#28726)."""

import gc
import itertools

import torch
from vllm.multimodal import inputs
from vllm.sampling_params import SamplingParams
from vllm.utils.hashing import sha256
from vllm.v1.core.kv_cache_manager import KVCacheManager
from vllm.v1.core.kv_cache_utils import get_request_block_hasher, init_none_hash
from vllm.v1.kv_cache_interface import FullAttentionSpec, KVCacheConfig, KVCacheGroupSpec
from vllm.v1.request import Request

import repro_probe as probe

CACHING = probe.params["prefix_caching"]
BLOCK = 16
PROMPT, ANSWER = list(range(3 * BLOCK)), [7] * BLOCK  # the second block is the image
FIELDS = {"pixel_values": inputs.MultiModalFieldConfig.batched("image")}

init_none_hash(sha256)
hasher = get_request_block_hasher(BLOCK, sha256) if CACHING else None
layer = FullAttentionSpec(block_size=BLOCK, num_kv_heads=1, head_size=8, dtype=torch.float32)
blocks = KVCacheConfig(32, [], [KVCacheGroupSpec(["layer"], layer)])
cache = KVCacheManager(blocks, max_model_len=256, hash_block_size=BLOCK, enable_caching=CACHING)
sampling = SamplingParams(max_tokens=len(ANSWER))
numbers = itertools.count()


def serve(prompt: list[int], image: str) -> int:
    """Take a request from its arrival to its end. Returns how many of its tokens were cached."""
    pixels = inputs.MultiModalKwargsItems.from_hf_inputs({"pixel_values": torch.ones(1, 3, 112, 112)}, FIELDS)
    feature = inputs.MultiModalFeatureSpec(
        pixels["image"][0], "image", image, inputs.PlaceholderRange(BLOCK, BLOCK)
    )
    request = Request(
        str(next(numbers)), prompt, sampling, None, None, mm_features=[feature], block_hasher=hasher
    )
    found, cached = cache.get_computed_blocks(request)
    cache.allocate_slots(request, len(prompt) - cached, cached, found)
    for token in ANSWER:
        request.num_computed_tokens = request.num_tokens
        request.append_output_token_ids(token)
        cache.allocate_slots(request, 1)
    cache.free(request)
    return cached


gc.disable()
got = [serve(PROMPT, "cat"), serve([*PROMPT, *ANSWER, 1], "cat"), serve(PROMPT, "dog")]
wanted = [0, len(PROMPT + ANSWER), BLOCK] if CACHING else [0, 0, 0]
probe.check("the cache serves the blocks that were seen before", got == wanted, f"{got} != {wanted}")

probe.measure("requests/s", lambda: len([serve(PROMPT, f"image {next(numbers)}")]))
