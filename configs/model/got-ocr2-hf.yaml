path: stepfun-ai/GOT-OCR-2.0-hf
