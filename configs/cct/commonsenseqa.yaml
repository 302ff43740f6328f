# Teaches a model to keep its answer when the options are rotated, with no labels.
# `loco-ray fetch commonsenseqa` writes the questions.
data_dir: data
data: {questions: commonsenseqa/questions.jsonl}
model: google/flan-t5-small
