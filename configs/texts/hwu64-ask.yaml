# A language model is asked which of 18 scenarios a spoken request belongs to. `loco-ray fetch hwu64` gets the data.
# Each item takes 36 sentences, so the test is a sample.
data_dir: data
data:
  rules: hwu64/scenarios.yaml
  items: hwu64/scenarios_train_5.csv
  test_items: hwu64/scenarios_test.csv
model: HuggingFaceTB/SmolLM2-135M-Instruct
prompts: {train: true-false}
evaluation:
  subjects: 100
  base: false
