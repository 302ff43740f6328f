# LoCo-LMs' Table 17: what the models write about a sample of EntailmentBank's trees. Run table-2.yaml first.
config: ../loco-lms/entailmentbank.yaml
set:
  - data.test_subjects=1
  - data.negatives=0  # As in the paper.
  - evaluation.base=false
  - evaluation.answers=greedy
  - evaluation.subjects=15
  - evaluation.held_out=0
  - prompts.evaluate=true-false
  - prompts.also_evaluate=yes-no
columns:
  - by_prompt.yes-no.replies.positive
  - by_prompt.yes-no.replies.negative
  - by_prompt.yes-no.replies.invalid
  - by_prompt.true-false.replies.positive
  - by_prompt.true-false.replies.negative
  - by_prompt.true-false.replies.invalid
rows:
  zero-shot: {command: evaluate}
  neg: {adapter_of: table-2/neg}
  f-imp: {adapter_of: table-2/f-imp}
  super: {adapter_of: table-2/super}
