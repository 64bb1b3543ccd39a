title: swift deploy takes finish_reason from the length of the prompt
report: https://github.com/modelscope/ms-swift/issues/5021

serve: >-
  swift deploy --model tiny/llama --served_model_name llama --model_type llama --template dummy
  --infer_backend pt --torch_dtype float32 --temperature 0 --host 127.0.0.1 --port $PORT
command: |
  url=http://127.0.0.1:$PORT/v1/chat/completions
  chat='"model": "llama", "messages": [{"role": "user", "content": "Count the stars."}]'
  for stream in false true; do
    echo "{$chat, \"stream\": $stream, \"max_tokens\": ${params.cut_limit}}" > cut.json
    echo "{$chat, \"stream\": $stream, \"max_tokens\": ${params.stop_limit}, \"stop\": [\" \"]}" > stop.json
    curl -sSf $url -H 'Content-Type: application/json' -d @cut.json -o cut.txt
    curl -sSf $url -H 'Content-Type: application/json' -d @stop.json -o stop.txt
    grep 'completion_tokens": *${params.cut_limit},' cut.txt
    grep 'finish_reason": *"length"' cut.txt
    grep 'completion_tokens": *[1-9],' stop.txt
    grep 'finish_reason": *"stop"' stop.txt
  done
  jq '. + {stream: false, n: .max_tokens, temperature: 1, top_k: 1}' stop.json > many.json
  curl -sSf $url -H 'Content-Type: application/json' -d @many.json -o many.txt
  jq -e '(.choices | length) > 1 and all(.choices[]; .finish_reason == "stop")' many.txt
params: # the prompt has 34 tokens
  cut_limit: 48 # max_tokens of an answer that reaches it
  stop_limit: 16 # and of one that ends at its first space
shrink: [tiny/llama=llama]

signature:
  check: "grep 'finish_reason\": *\"length\"' cut.txt"
control:
  cut_limit: 16
  stop_limit: 48

environment:
  python: ">=3.11,<3.13"
  as_of: 2025-07-20
  under_test: [ms-swift==3.6.2]
  no_deps: [ms-swift] # its web UI, metrics and plots
  requirements:
    [torch==2.8.0, transformers==4.52.4, peft==0.15.2, datasets==3.3.2, modelscope, dacite, einops, fastapi, pillow, uvicorn]

sides:
  after:
    about: the release that counts the answer's tokens
    install: [ms-swift==3.6.3]
    expect: fixed
