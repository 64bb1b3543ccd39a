# liuhaotian/llava-v1.6-mistral-7b, repackaged for SGLang, which cannot load the original's config.
path: SurfaceData/llava-v1.6-mistral-7b-sglang
