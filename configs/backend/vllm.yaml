# The vLLM inference engine.
name: vllm
