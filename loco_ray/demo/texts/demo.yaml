# Teaches a small encoder to label product descriptions under a shop's rules, in a few minutes on a laptop.
# Half of the items have a category. The others have only a department, or no label, and teach through the rules.
data:
  rules: package:demo/texts/rules.yaml
  items: package:demo/texts/items.csv
  test_items: package:demo/texts/test.csv
model: sentence-transformers/all-MiniLM-L6-v2
