path: stepfun-ai/GOT-OCR2_0
