# Which of 64 intents a spoken request has, from five labelled requests each. `loco-ray fetch hwu64` gets the data.
data_dir: data
data:
  rules: hwu64/rules.yaml
  items: hwu64/train_5.csv
  test_items: hwu64/test.csv
model: sentence-transformers/all-MiniLM-L6-v2
