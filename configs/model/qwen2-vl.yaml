path: Qwen/Qwen2-VL-7B-Instruct
