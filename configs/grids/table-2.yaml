# LoCo-LMs' Tables 2 and 10 to 13. At full size: --config configs/loco-lms/llama-2-7b.yaml
config: ../loco-lms/smollm2.yaml
set: [evaluation.base=false]
columns:
  - perplexity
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
  xent: {set: [objectives=xent, data.train_on=all]}
  neg: {set: [objectives=neg]}
  f-imp: {set: [objectives=f-imp]}
  super: {set: [objectives=super]}
  super-plain: {set: [objectives=super, packing.sample_vacuous=false]}  # As the paper has it.
  joint: {set: [objectives=joint]}
