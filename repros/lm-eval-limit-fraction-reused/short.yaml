task: short
dataset_path: text
dataset_kwargs: {data_files: {test: short.txt}}
test_split: test
output_type: loglikelihood
doc_to_text: text
doc_to_target: " right"
metric_list: [{metric: acc, aggregation: mean, higher_is_better: true}]
