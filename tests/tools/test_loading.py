import base64
import json
import shutil

import huggingface_hub
import pytest
import tiktoken
from huggingface_hub import errors as hub_errors

import tokcore
from tokcore import hub, loading
from tokcore.errors import FormatError, TokcoreError
from tokcore.formats.tiktoken import LLAMA3_PATTERN, LLAMA4_PATTERN

SPECIAL = "a <|endoftext|> <mask> </s> [MASK] É"


def assert_same(ours, theirs, lines):
    texts = [*lines, SPECIAL]
    expected = [encoding.ids for encoding in theirs.encode_batch(texts)]
    assert ours.encode_batch_ids(texts) == expected
    assert ours.decode_batch(expected) == theirs.decode_batch(expected)


def as_windows_saves(path):
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().removesuffix(b"\n").replace(b"\n", b"\r\n"))


def test_a_file_of_any_name_and_its_folder(model_file, oracle, lines, tmp_path):
    folder = tmp_path / "mon modèle"
    folder.mkdir()
    as_windows_saves(shutil.copy(model_file("bert"), folder / "tokenizer.json"))
    for source in (folder, str(folder / "tokenizer.json"), shutil.copy(folder / "tokenizer.json", tmp_path / "x")):
        assert_same(tokcore.load(source), oracle("bert"), lines[:50])


@pytest.mark.parametrize("model", ["gpt2", "roberta", "bert", "mbert"])
def test_bare_vocabularies_equal_their_tokenizer_json(oracle, lines, tmp_path, model):
    files = oracle(model).model.save(str(tmp_path))
    assert_same(tokcore.load(tmp_path), oracle(model), lines)
    for file in tmp_path.iterdir():
        as_windows_saves(file)
    assert_same(tokcore.load(files[-1]), oracle(model), lines[:50])


def test_the_case_of_a_file_name_does_not_matter(tmp_path):
    (tmp_path / "VOCAB.TXT").write_text("[UNK]\nhello\n")
    assert tokcore.load(tmp_path / "VOCAB.TXT").encode_ids("hello") == [1]


def test_settings_beside_a_vocabulary_are_used(tmp_path):
    (tmp_path / "vocab.txt").write_text("[UNK]\nhello\n")
    assert tokcore.load(tmp_path).encode_ids("Hello") == [1]
    config = {"do_lower_case": False, "added_tokens_decoder": {"3": {"content": "<b>", "special": True}}}
    (tmp_path / "tokenizer_config.json").write_text(json.dumps(config))
    with pytest.raises(FormatError, match="the id 3"):
        tokcore.load(tmp_path)
    (tmp_path / "added_tokens.json").write_text('{"<a>": 2}')
    assert tokcore.load(tmp_path).encode_ids("Hello<a><b>") == [0, 2, 3]


@pytest.mark.parametrize(
    ("model", "pattern", "size", "end_of_turn"),
    [
        ("llama3", LLAMA3_PATTERN, 128_256, ("<|eot_id|>", 128_009)),
        ("llama4", LLAMA4_PATTERN, 202_048, ("<|eot|>", 200_008)),
    ],
    ids=["llama3", "llama4"],
)
def test_llama_ranks_equal_tiktoken(model_file, lines, tmp_path, model, pattern, size, end_of_turn):
    path = shutil.copy(model_file(model, "tokenizer.model"), tmp_path / "tokenizer.model")
    ranks = {base64.b64decode(token): int(rank) for token, rank in map(bytes.split, path.read_bytes().splitlines())}
    theirs = tiktoken.Encoding(model, pat_str=pattern, mergeable_ranks=ranks, special_tokens={})
    as_windows_saves(path)
    ours = tokcore.load(tmp_path)
    texts = [*lines, "\n".join(lines)]
    assert ours.encode_batch_ids(texts) == [[len(ranks), *theirs.encode(text)] for text in texts]
    assert ours.get_vocab_size() == size
    assert ours.encode_ids(end_of_turn[0], add_special_tokens=False) == [end_of_turn[1]]


def test_other_ranks_need_a_pattern(model_file, lines, tmp_path):
    rows = model_file("llama3", "tokenizer.model").read_bytes().splitlines()[:3000]
    path = tmp_path / "small.tiktoken"
    path.write_bytes(b"\n".join(rows))
    with pytest.raises(FormatError, match=r"small\.tiktoken.*pattern"):
        tokcore.load(path)
    ranks = {base64.b64decode(row.split()[0]): rank for rank, row in enumerate(rows)}
    theirs = tiktoken.Encoding("small", pat_str=r" ?\S+|\s", mergeable_ranks=ranks, special_tokens={"<end>": 3000})
    ours = tokcore.load(path, pattern=r" ?\S+|\s", special_tokens=["<end>"])
    text = "<end>".join(lines)
    assert ours.encode_ids(text) == theirs.encode(text, allowed_special="all")


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({}, "holds no tokenizer"),
        ({"vocab.json": "{}"}, "vocab.json with merges.txt"),
        ({"vocab.json": '{"a": 0, "a</w>": 1}', "merges.txt": ""}, "not byte-level"),
        ({"vocab.txt": "hello\n"}, r"no \[UNK\]"),
        ({"vocab.txt": "[UNK]\n", "tokenizer_config.json": "{"}, "tokenizer_config.json"),
        ({"tokenizer.model": "IQ== 0\nnonsense\n"}, "line 2"),
        ({"tokenizer.model": "Dear reader,"}, "none of tokenizer.json"),
        ({"tokenizer.model": ""}, "cut short"),
        ({"tokenizer.model": "version https://git-lfs.github.com/spec/v1\n"}, "git lfs pull"),
    ],
)
def test_bad_folders_are_explained(tmp_path, files, message):
    for name, content in files.items():
        (tmp_path / name).write_text(content)
    with pytest.raises(TokcoreError, match=message):
        tokcore.load(tmp_path)


def test_a_huge_file_is_refused(tmp_path):
    with (tmp_path / "weights.bin").open("wb") as file:
        file.truncate(loading.MAX_CONVERTED_BYTES * 100)
    with pytest.raises(FormatError, match="64 MB"):
        tokcore.load(tmp_path / "weights.bin")


def test_a_hub_id(oracle, lines):
    assert_same(tokcore.load("openai-community/gpt2"), oracle("gpt2"), lines[:50])


def test_a_hub_repository_with_no_tokenizer_json(model_file, oracle, lines, monkeypatch):
    def only_a_vocabulary(repo, filename, revision, token):
        assert (repo, revision, token) == ("someone/bert", "v2", "secret")
        if filename != "vocab.txt":
            raise hub.MissingFileError
        return model_file("bert", filename)

    monkeypatch.setattr(hub, "download", only_a_vocabulary)
    assert_same(tokcore.load("someone/bert", revision="v2", token="secret"), oracle("bert"), lines[:50])


@pytest.mark.parametrize(
    "source", ["tokenizer.jsn/", "absent.json", "./absent", "/no/such", "models/absent", "a b", ""]
)
def test_a_mistyped_path_is_not_sent_to_the_hub(source, tmp_path, monkeypatch):
    (tmp_path / "models").mkdir()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(hub, "download", lambda *arguments: pytest.fail("asked the Hub"))
    with pytest.raises(TokcoreError, match=r"no file or folder|holds no tokenizer"):
        tokcore.load(source)


@pytest.mark.parametrize(
    ("failure", "message"),
    [
        (hub_errors.GatedRepoError, "gated"),
        (hub_errors.RepositoryNotFoundError, "no model a/b"),
        (hub_errors.RevisionNotFoundError, "no revision main"),
        (hub_errors.RemoteEntryNotFoundError, "holds no tokenizer"),
        (hub_errors.LocalEntryNotFoundError, "Cannot fetch tokenizer.json"),
    ],
)
def test_hub_failures_are_explained(monkeypatch, failure, message):
    def fail(*arguments, **options):
        raise failure.__new__(failure)

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", fail)
    with pytest.raises(TokcoreError, match=message):
        tokcore.load("a/b")
