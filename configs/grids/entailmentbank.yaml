# LoCo-LMs' Tables 14 to 16: models tuned on BeliefBank, on trees that they never saw. Run table-2.yaml first.
config: ../loco-lms/entailmentbank.yaml
set:
  - data.test_subjects=1
  - evaluation.subjects=50
  - evaluation.held_out=0
  - evaluation.base=false
  - prompts.evaluate=true-false
  - prompts.also_evaluate=yes-no
columns:
  - prompt_average.by_depth.1
  - prompt_average.by_depth.2
  - prompt_average.by_depth.3
  - prompt_average.by_depth.4
  - prompt_average.by_depth.5
  - by_prompt.true-false.by_depth.5
  - by_prompt.yes-no.by_depth.5
  - prompt_average.balanced_accuracy
  - prompt_average.yes_share
  - prompt_average.neg
rows:
  zero-shot: {command: evaluate}
  neg: {adapter_of: table-2/neg}
  f-imp: {adapter_of: table-2/f-imp}
  super: {adapter_of: table-2/super}
