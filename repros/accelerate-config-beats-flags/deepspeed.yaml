distributed_type: "NO"
mixed_precision: "no"
deepspeed_config: {gradient_accumulation_steps: 1}
