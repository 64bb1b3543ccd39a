path: Qwen/Qwen3-VL-4B-Instruct-FP8
