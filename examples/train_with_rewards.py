"""Train a model with GRPO, rewarded by a benchmark's tests. It needs `pip install trl`."""

import argparse

from datasets import Dataset
from trl import GRPOConfig, GRPOTrainer

import classmill


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("benchmark")
    parser.add_argument("--store")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--steps", type=int, default=2)
    parser.add_argument("--answers", type=int, default=4, help="to each prompt")
    parser.add_argument("--max-tokens", type=int, default=256, help="of an answer")
    parser.add_argument("--max-characters", type=int, default=4_000, help="of a prompt")
    parser.add_argument("--cpu", action="store_true")
    parser.add_argument("--out", default="trained")
    asked = parser.parse_args()

    with classmill.Grader(asked.benchmark, asked.store, partial_credit=True) as grader:
        rows = grader.dataset("train", chat=True, checked=True)
        short = [row for row in rows if len(row["prompt"][0]["content"]) <= asked.max_characters]
        if not short:
            parser.error("every prompt is longer than --max-characters")
        settings = GRPOConfig(
            asked.out,
            max_steps=asked.steps,
            num_generations=asked.answers,
            per_device_train_batch_size=asked.answers,
            max_completion_length=asked.max_tokens,
            use_cpu=asked.cpu,
            bf16=not asked.cpu,
            logging_steps=1,
            report_to="none",
        )
        trainer = GRPOTrainer(
            asked.model, grader.reward, args=settings, train_dataset=Dataset.from_list(short)
        )
        trainer.train()
        trainer.save_model()


if __name__ == "__main__":
    main()
