# Teaches a model its own pooled answers to ParaRel's facts, with no labels. It is tested on other subjects in other words.
# `loco-ray fetch pararel` writes the questions. For the same ones with labels: data.questions=pararel/labelled.jsonl
data_dir: data
data: {questions: pararel/questions.jsonl}
model: HuggingFaceTB/SmolLM2-135M-Instruct
