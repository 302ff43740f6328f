"""An encoder is pooled as its own files say. The answers are worked by hand from plain transformers' states."""

import json
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
import transformers
from safetensors import safe_open
from safetensors.torch import load_file, save_file
from torch.nn.functional import cosine_similarity

from loco_ray.config.model import ModelConfig
from loco_ray.config.sections import TrainConfig
from loco_ray.errors import InputError
from loco_ray.model import hub
from loco_ray.model.adapters import PREDICATE_HEAD, ScorerSpec, spec_for, write_note
from loco_ray.model.classifier import embed
from loco_ray.model.documents import TextFitter
from loco_ray.model.head import load_head, new_head
from loco_ray.model.hub import with_readout
from loco_ray.model.lengths import read_limits
from loco_ray.model.merging import save_merged
from loco_ray.model.pooling_recipe import find_recipe
from loco_ray.model.prompts import BUILT_IN
from tests.tiny import SENTENCES, make_tokenizer, save_model

CPU, PROMPT = torch.device("cpu"), BUILT_IN["true-false"]
WORDINGS = {"bird": "a bird", "tree": "a tree"}
DENSE = {"in_features": 32, "out_features": 8, "activation_function": "torch.nn.modules.activation.Tanh"}


def write(path, document):
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps(document))


def as_encoder(source, folder, pooling, *after, prompt=""):
    """A copy of the model, with the files of sentence-transformers. A dict in `after` is a dense layer."""
    shutil.copytree(source, folder)
    modules = [("Transformer", ""), ("Pooling", "1_Pooling")]
    write(folder / "1_Pooling/config.json", pooling)
    for number, layer in enumerate(after, 2):
        kind = "Dense" if isinstance(layer, dict) else layer
        modules.append((kind, f"{number}_{kind}"))
        if kind == "Dense":
            write(folder / f"{number}_Dense/config.json", layer)
            linear = torch.nn.Linear(layer["in_features"], layer["out_features"])
            save_file(linear.state_dict(prefix="linear."), folder / f"{number}_Dense/model.safetensors")
    write(folder / "modules.json", [{"type": f"sentence_transformers.models.{k}", "path": p} for k, p in modules])
    write(folder / "config_sentence_transformers.json", {"prompts": {"own": prompt}, "default_prompt_name": "own"})
    return ModelConfig(name=str(folder), readout="head")


def token_states(folder, texts, kind=transformers.AutoModel):
    model, tokenizer = kind.from_pretrained(folder), transformers.AutoTokenizer.from_pretrained(folder)
    with torch.no_grad():
        return [model(torch.tensor([tokenizer(text)["input_ids"]])).last_hidden_state[0] for text in texts]


def log_odds(head):
    return head.log_odds(head.encode(SENTENCES))


def weighted_mean(states):
    return sum(place * state for place, state in enumerate(states, 1)) / sum(range(len(states) + 1))


@pytest.mark.parametrize(
    ("pooling", "by_hand"),
    [
        ({"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": False}, lambda states: states[0]),
        ({"pooling_mode_lasttoken": True}, lambda states: states[-1]),
        ({"pooling_mode": "max"}, lambda states: states.max(0).values),
        ({"pooling_mode": "weightedmean"}, weighted_mean),
        ({"pooling_mode": "mean_sqrt_len_tokens"}, lambda states: states.sum(0) / len(states) ** 0.5),
        ({"pooling_mode": ["mean", "cls"]}, lambda states: torch.cat([states.mean(0), states[0]])),
    ],
)
def test_each_mode_holds_in_a_padded_batch(tmp_path, tiny_bert, pooling, by_hand):
    expected = torch.stack(list(map(by_hand, token_states(tiny_bert, SENTENCES))))
    found = embed(as_encoder(tiny_bert, tmp_path / "model", pooling), SENTENCES)
    torch.testing.assert_close(found, expected, atol=1e-4, rtol=0)


@pytest.mark.parametrize("include_prompt", [True, False])
def test_the_default_prompt_is_read_and_leaves_room_for_itself(tmp_path, tiny_bert, include_prompt):
    prompt = "Water is wet.\n"
    config = as_encoder(tiny_bert, tmp_path / "model", {"include_prompt": include_prompt}, prompt=prompt)
    skipped = 0 if include_prompt else len(token_states(tiny_bert, [prompt])[0]) - 1
    expected = [states[skipped:].mean(0) for states in token_states(tiny_bert, [prompt + s for s in SENTENCES])]
    spec = ScorerSpec(config, None, PROMPT)
    head = load_head(spec, WORDINGS)
    torch.testing.assert_close(head.states(head.encode(SENTENCES)), torch.stack(expected), atol=1e-4, rtol=0)
    (start,) = TextFitter(spec, "").starts(["zq " * 900]).values()
    assert 480 < len(head.encode([start])[0]["input_ids"]) <= 512


@pytest.mark.parametrize("method", ["full", "lora"])
def test_the_pooling_goes_with_a_tuned_head_and_its_export(tmp_path, tiny_bert, method):
    config = as_encoder(tiny_bert, tmp_path / "base", {"pooling_mode": "cls"}, "Normalize", DENSE, "Normalize")
    dense = load_file(tmp_path / "base/3_Dense/model.safetensors")
    head = new_head(config, WORDINGS, TrainConfig(method=method), 0, CPU)
    head(head.encode(SENTENCES)).sum().backward()
    torch.optim.SGD(head.parameters(), 0.001).step()
    tuned, export = tmp_path / "tuned", tmp_path / "export"
    head.save(tuned)
    write_note(tuned, ScorerSpec(config, None, PROMPT))
    shutil.rmtree(tmp_path / "base/3_Dense")
    spec = spec_for(str(tuned), None, None) if method == "full" else spec_for(config.name, tuned, None)
    save_merged(spec, export, "float32")

    first = torch.stack([states[0] / states[0].norm() for states in token_states(export, SENTENCES)])
    vectors = (first @ dense["linear.weight"].T + dense["linear.bias"]).tanh()
    centred = vectors / vectors.norm(dim=1, keepdim=True) - head.centre
    expected = (20 * cosine_similarity(centred[:, None], head.vectors, dim=-1) + head.bias).detach().numpy()
    for each in (head, load_head(spec, WORDINGS), load_head(spec_for(str(export), None, None), WORDINGS)):
        assert log_odds(each) == pytest.approx(expected, abs=0.02)
    assert json.loads((export / "loco_ray.json").read_text())["format_version"] > 2


def test_a_head_that_names_no_pooling_keeps_the_mean(tmp_path, tiny_bert):
    config = as_encoder(tiny_bert, tmp_path / "base", {"pooling_mode": "cls"})
    head = new_head(config.model_copy(update={"pooling": "mean"}), WORDINGS, TrainConfig(), 0, CPU)
    head.save(tmp_path / "tuned")
    with safe_open(path := tmp_path / "tuned" / PREDICATE_HEAD, "pt") as stored:
        names = stored.metadata()["predicates"]
    save_file({name: value.clone() for name, value in load_file(path).items()}, path, {"predicates": names})
    loaded = load_head(ScorerSpec(config, tmp_path / "tuned", PROMPT), WORDINGS)
    means = torch.stack([states.mean(0) for states in token_states(tiny_bert, SENTENCES)])
    torch.testing.assert_close(loaded.states(loaded.encode(SENTENCES)), means, atol=1e-4, rtol=0)


def test_what_cannot_be_pooled_as_it_says_is_refused(tmp_path, tiny_bert):
    with pytest.raises(InputError, match=r"WeightedLayerPooling module.*model\.pooling=mean"):
        find_recipe(as_encoder(tiny_bert, tmp_path / "a", {}, "WeightedLayerPooling"))
    config = as_encoder(tiny_bert, tmp_path / "b", {})
    shutil.rmtree(tmp_path / "b/1_Pooling")
    with pytest.raises(InputError, match=r"1_Pooling/config\.json says, which is not at hand"):
        find_recipe(config)


def altered(source, folder, **settings):
    shutil.copytree(source, folder)
    write(folder / "config.json", json.loads((folder / "config.json").read_text()) | settings)
    return ModelConfig(name=str(folder))


def test_a_language_model_that_was_made_to_embed_gets_a_head(tmp_path, tiny_llama):
    pooled = ModelConfig(name=as_encoder(tiny_llama, tmp_path / "a", {"pooling_mode": "lasttoken"}).name)
    both_ways = altered(tiny_llama, tmp_path / "b", use_bidirectional_attention=True)
    no_output = altered(tiny_llama, tmp_path / "c", architectures=["LlamaModel"])
    tied_output = altered(tiny_llama, tmp_path / "d", architectures=["LlamaModel"], tie_word_embeddings=True)
    configs = [pooled, both_ways, no_output, tied_output, ModelConfig(name=tiny_llama)]
    assert [with_readout(config).readout for config in configs] == ["head", "head", "head", "ask", "ask"]


@pytest.mark.parametrize("method", ["full", "lora"])
def test_the_encoder_of_a_t5_is_a_whole_model(tmp_path, method):
    half = tmp_path / "half"
    transformers.T5EncoderModel.from_pretrained(save_model(tmp_path / "whole", "t5")).save_pretrained(half)
    make_tokenizer("bpe", "$A </s>").save_pretrained(half)
    config = with_readout(altered(half, tmp_path / "model", is_encoder_decoder=True))
    head = new_head(config, WORDINGS, TrainConfig(method=method), 0, CPU)
    means = torch.stack([states.mean(0) for states in token_states(half, SENTENCES, transformers.T5EncoderModel)])
    torch.testing.assert_close(head.states(head.encode(SENTENCES)), means, atol=1e-4, rtol=0)
    head.save(tuned := tmp_path / "tuned")
    spec = (
        ScorerSpec(ModelConfig(name=str(tuned)), None, PROMPT)
        if method == "full"
        else ScorerSpec(config, tuned, PROMPT)
    )
    assert log_odds(load_head(spec, WORDINGS)) == pytest.approx(log_odds(head), abs=1e-3)


def test_custom_code_is_refused_with_no_question(tmp_path, tiny_bert, capsys):
    config = altered(tiny_bert, tmp_path / "model", model_type="new", auto_map={"AutoConfig": "own.NewConfig"})
    for use in (read_limits, lambda config: embed(config, ["a"])):
        with pytest.raises(InputError, match="needs custom code"):
            use(config)
    assert capsys.readouterr().out == ""


def test_the_pooling_is_fetched_for_a_model_that_was_cached_without_it(tmp_path, tiny_bert, monkeypatch):
    remote = Path(as_encoder(tiny_bert, tmp_path / "remote", {"pooling_mode": "cls"}).name)
    snapshot = shutil.copytree(tiny_bert, tmp_path / "cached-bare")
    files = [SimpleNamespace(rfilename=str(path.relative_to(remote))) for path in remote.rglob("*.*")]
    monkeypatch.setattr(hub, "_snapshot", lambda model: snapshot)
    monkeypatch.setattr("huggingface_hub.model_info", lambda *_, **__: SimpleNamespace(siblings=files))
    monkeypatch.setattr("huggingface_hub.hf_hub_download", lambda _, name, revision: remote / name)
    assert find_recipe(ModelConfig(name="someone/tiny")).modes == ("cls",)


@pytest.mark.parametrize(
    ("kind", "readout", "questions"),
    [(transformers.AutoModelForCausalLM, "ask", 0), (transformers.AutoModel, "head", 1)],
)
def test_the_hub_is_asked_about_a_cached_language_model_only_if_it_was_saved_bare(
    tmp_path, tiny_llama, monkeypatch, kind, readout, questions
):
    remote = Path(as_encoder(tiny_llama, tmp_path / "remote", {"pooling_mode": "lasttoken"}).name)
    snapshot = tmp_path / f"cached-for-{readout}"
    kind.from_pretrained(tiny_llama).save_pretrained(snapshot)
    shutil.copy(Path(tiny_llama) / "config.json", snapshot)
    asked, listing = [], SimpleNamespace(siblings=[SimpleNamespace(rfilename="modules.json")])
    monkeypatch.setattr(hub, "_snapshot", lambda model: snapshot)
    monkeypatch.setattr("huggingface_hub.model_info", lambda name, **_: asked.append(name) or listing)
    monkeypatch.setattr("huggingface_hub.hf_hub_download", lambda _, name, revision: remote / name)
    assert (with_readout(ModelConfig(name="someone/tiny")).readout, len(asked)) == (readout, questions)
