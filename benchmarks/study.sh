#!/usr/bin/env bash
# The paper's study, live, at a size that two cores run in about an hour. OUT is its folder.
# The tasks download, unless DATA_DIR names a folder that holds them.
set -euo pipefail
out=${1:?Give the folder to write to.}
smol=HuggingFaceTB/SmolLM2-360M-Instruct
common=(--whitebox "$smol" --seeds 1 --dimension 50 --soft-tokens 5 ${DATA_DIR:+--data-dir "$DATA_DIR"})
induction=(
  --target hf:google/flan-t5-small --layout plain --proposer "hf:$smol" --view default
  --queries 20 --rows 10 --test-rows 100 --max-tokens 8 --pool-size 96
)

presto bench paper --out "$out" "${common[@]}" "${induction[@]}" \
  --experiment={main,ablation,gamma,preimage,coverage,predictor,toy} \
  --task sentiment --task larger_animal --task translation_en-es \
  --option evoprompt.variant=ga --option evoprompt.max_tokens=96 --option opro.max_tokens=48

presto bench paper --out "$out-reasoning" "${common[@]}" --target "hf:$smol" --layout cued \
  --experiment reasoning --task svamp --method presto \
  --queries 6 --rows 8 --test-rows 40 --max-tokens 80 --pool-size 32
