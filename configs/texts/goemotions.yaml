# The emotions of a comment, with their groups and sentiments. `loco-ray fetch goemotions` gets the data.
data_dir: data
data:
  rules: goemotions/rules.yaml
  items: goemotions/train.csv
  validation_items: goemotions/dev.csv
  test_items: goemotions/test.csv
model: sentence-transformers/all-MiniLM-L6-v2
