# LoCo-LMs' Tables 5 to 9: Table 2's models on the calibration facts, which they were tuned on. Run table-2.yaml first.
config: ../loco-lms/smollm2.yaml
set: [data.test_facts=beliefbank/calibration_facts.json, evaluation.facts_per_subject=50, evaluation.base=false, perplexity=null]
columns:
  - prompt_average.f1
  - prompt_average.imp
  - prompt_average.rev
  - prompt_average.neg
  - prompt_average.self_imp
  - prompt_average.self_rev
  - prompt_average.invalid_share
  - by_prompt.true-false.f1
  - by_prompt.yes-no.f1
  - by_prompt.correct-incorrect.f1
  - by_prompt.right-wrong.f1
rows:
  zero-shot: {command: evaluate}
  few-shot:
    command: evaluate
    set:
      - prompts.evaluate=true-false-few-shot
      - prompts.also_evaluate=[yes-no-few-shot, correct-incorrect-few-shot, right-wrong-few-shot]
  xent: {adapter_of: table-2/xent}
  neg: {adapter_of: table-2/neg}
  f-imp: {adapter_of: table-2/f-imp}
  super: {adapter_of: table-2/super}
  joint: {adapter_of: table-2/joint}
