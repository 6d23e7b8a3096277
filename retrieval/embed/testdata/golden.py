"""Writes golden.json from Hugging Face's tokenizer and the full-precision ONNX export of MiniLM.

pip install huggingface_hub numpy onnxruntime tokenizers
"""
import base64
import json
import pathlib

import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

TEXTS = [
    "",
    "limitation period for breach of trust",
    "Bolkiah v KPMG [1998] UKHL 52; s. 21(1)(b); 15 U.S.C. §§ 78j–78m ¶ 4, £1,250.50 or €3½",
    "Société Générale, Mu\u0308ller, İSTANBUL, Straße, ΟΔΟΣ, Łódź, Ångström, ﬁduciary",
    "first line\r\nsecond\tline\u00a0third\u2028fourth\u3000fifth",
    "合同法第52条 契約のガイド 계약 עברית हिन्दी",
    "nul\0l bel\x07l form\x0cfeed next\x85line soft\u00adhyphen zero\u200bwidth \ufeffmark \ufffd \ue000",
    "signed 👍🏽 by👩‍⚖️them “quoted” — it’s a+b=c^d|e~f $5 a≠b",
    "a" * 100 + " " + "a" * 101 + " " + "é" * 500 + " antidisestablishmentarianism",
    "[CLS] privileged [SEP] advice [MASK] ##ing [UNK]",
    "The Supplier shall indemnify the Customer against all losses arising from any breach of clause 14.2. " * 14,
]

tokenizer = Tokenizer.from_file(hf_hub_download("sentence-transformers/all-MiniLM-L6-v2", "tokenizer.json"))
tokenizer.no_padding()
tokenizer.enable_truncation(256)
tokenizer.encode_special_tokens = True
model = onnxruntime.InferenceSession(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"))

lines = []
for text in TEXTS:
    ids = np.array([tokenizer.encode(text).ids])
    inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
    vector = model.run(None, inputs)[0][0].mean(axis=0).astype("<f4")
    lines.append(json.dumps({"text": text, "tokens": ids[0].tolist(), "vector": base64.b64encode(vector).decode()}))
pathlib.Path(__file__).with_suffix(".json").write_text("[\n" + ",\n".join(lines) + "\n]\n")
