model_init_kwargs: {dtype: bfloat16, num_hidden_layers: 1}
