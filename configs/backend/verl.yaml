# The dataset and model code of the verl RL trainer.
name: verl
