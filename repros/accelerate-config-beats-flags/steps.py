"""Prints the accumulation steps that `accelerate launch` settles on. Launching would need DeepSpeed."""

from accelerate.commands import launch

arguments, *_ = launch._validate_launch_command(launch.launch_command_parser().parse_args())
print(arguments.gradient_accumulation_steps)
