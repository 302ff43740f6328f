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
  # Each has the whole epochs that come nearest to 150 steps.
  xent: {set: [objectives=xent, data.train_on=all, train.epochs=4]}
  neg: {set: [objectives=neg]}
  f-imp: {set: [objectives=f-imp, train.epochs=4]}
  super: {set: [objectives=super]}
  joint: {set: [objectives=joint]}
  super-plain: {set: &as-in-the-paper [objectives=super, packing.sample_vacuous=false, train.epochs=1]}
  f-imp-then-super-plain: {after: f-imp, set: *as-in-the-paper}
