# SGLang's own runtime: its scheduler, radix cache and model code.
name: sglang
