path: liuhaotian/llava-v1.5-7b
