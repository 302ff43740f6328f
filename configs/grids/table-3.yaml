# LoCo-LMs' Tables 3 and 19. At full size, add: model.name=meta-llama/Llama-2-7b-hf model.quantization=nf4
# train.learning_rate=3e-4 "train.lora={rank: 128, alpha: 16, dropout: 0.05}" evaluation.facts_per_subject=null
config: ../loco-lms/conceptnet.yaml
columns: [balanced_accuracy, f1, imp, rev, neg, self_imp, self_rev, by_prompt.yes-no.f1, by_prompt.yes-no.neg]
rows:
  super: {stages: [base, tuned]}
  few-shot: {command: evaluate, set: [prompts.evaluate=true-false-few-shot, prompts.also_evaluate=yes-no-few-shot]}
  super-on-its-classes: {adapter_of: super, set: [data.test_facts=conceptnet/train_facts.json, evaluation.base=false]}
