"""Send prompts to SGLang, and hold what it computes and answers to the reference."""

from dataclasses import replace

import torch
from prompts import Prompt
from reference import Reference
from server import Prefill, Server

import repro_probe as probe

ROWS = "keys and values match transformers"
ANSWERS = "answers match transformers"
REUSE = "a repeated image comes from the cache"

# SGLang 0.1.13 runs only in float16.
ROW_TOLERANCE = 0.05
LOGPROB_TOLERANCE = 0.1

NEW_TOKENS = 3
GREEDY = {"max_new_tokens": NEW_TOKENS, "temperature": 0, "ignore_eos": True}
CHOICES = [" yes", " no", " a red cat"]


class Judge:
    def __init__(self, server: Server, reference: Reference) -> None:
        self.server, self.reference = server, reference
        self.tokenizer = reference.processor.tokenizer
        self.all_right = True

    def generate(self, case: str, *prompts: Prompt) -> None:
        """Send the prompts in one batch. Each answer must be the reference's greedy one."""
        self.server.prefills.clear()
        self.server.generate(
            text=[each.text for each in prompts],
            image_data=[each.image_data for each in prompts],
            sampling_params=GREEDY,
            rid=[str(index) for index in range(len(prompts))],
        )
        for index, prompt in enumerate(prompts):
            answer = self.server.tokens[str(index)]
            logprobs = self._compare(case, prompt, answer[:-1])[-NEW_TOKENS:]
            # A near tie may go either way.
            right = len(answer) == len(logprobs) and all(
                row.max() - row[token] <= LOGPROB_TOLERANCE
                for row, token in zip(logprobs, answer, strict=True)
            )
            self.report(ANSWERS, right, f"{case}: tokens {answer}, not {logprobs.argmax(-1).tolist()}")

    def score(self, case: str, prompt: Prompt) -> None:
        """Ask for all log-probabilities. That takes the image's ids to the output layer and tokenizer."""
        self.server.prefills.clear()
        reply = self.server.generate(
            text=prompt.text, image_data=prompt.image_data, sampling_params=GREEDY, return_logprob=True
        )
        self._scores(case, prompt, reply["meta_info"]["prompt_logprob"][-4:], lengths=[4])
        self.server.detokenize([token for token, _ in reply["meta_info"]["token_logprob"]])

    def score_from_the_end(self, case: str, prompt: Prompt) -> None:
        """The prompt was just sent. SGLang then steps back into the cached part, to have two tokens."""
        last = len(self.prefill(prompt).ids) - 1
        self.server.prefills.clear()
        scored = {"return_logprob": True, "logprob_start_len": last}
        self.server.generate(text=prompt.text, image_data=prompt.image_data, sampling_params=GREEDY, **scored)
        self._compare(case, prompt, [])

    def choose(self, case: str, prompt: Prompt) -> None:
        self.server.prefills.clear()
        reply = self.server.choose(prompt.system, prompt.image, prompt.question, CHOICES)
        for choice, scores in zip(CHOICES, reply["prompt_logprob"], strict=True):
            whole = replace(prompt, question=prompt.question + choice)
            length = len(self.tokenizer.encode(whole.text)) - len(self.tokenizer.encode(prompt.text))
            # This release also scores the prompt's last token, and the report's thread does not.
            self._scores(case, whole, scores, lengths=[length, length + 1])

    def expect_reuse(self, case: str, prompt: Prompt, enabled: bool) -> None:
        """The prompt was just sent, and is new only in its question. Else no cache at all would be a fix."""
        prefill = self.prefill(prompt)
        computed = len(prefill.rows) - prefill.cached
        allowed = len(self.tokenizer.encode(prompt.question)) + 1
        right = computed <= allowed if enabled else prefill.cached == 0
        self.report(REUSE, right, f"{case}: {computed} of {len(prefill.rows)} tokens were computed")

    def lookalike(self, prompt: Prompt) -> Prompt | None:
        """The prompt just sent, with the word that has its image's first id for the image, if one has."""
        at = len(self.tokenizer.encode(prompt.system))
        token = self.prefill(prompt).ids[at]
        if not 0 <= token < self.tokenizer.vocab_size or token in self.tokenizer.all_special_ids:
            return None
        worded = Prompt(prompt.system, None, f" {self.tokenizer.decode([token])}{prompt.question}")
        return worded if self.tokenizer.encode(worded.text)[at] == token else None

    def _scores(self, case: str, prompt: Prompt, scores: list[float], lengths: list[int]) -> None:
        logprobs = self._compare(case, prompt, [])
        if len(scores) not in lengths:
            self.report(ANSWERS, False, f"{case}: {len(scores)} tokens were scored, not {lengths[0]}")
            return
        # The first of them may be the image's last, which has no token to score.
        known = min(len(scores), lengths[0])
        tokens = self.tokenizer.encode(prompt.text)[-known:]
        # SGLang adds 1e-6 to each probability.
        expected = (logprobs[-known - 1 : -1][range(known), tokens].exp() + 1e-6).log()
        gap = float((torch.tensor(scores[-known:]) - expected).abs().max())
        self.report(ANSWERS, gap <= LOGPROB_TOLERANCE, f"{case}: log-probabilities are off by {gap:.3g}")

    def _compare(self, case: str, prompt: Prompt, answer: list[int]) -> torch.Tensor:
        """Check every token's keys and values, and return the reference's log-probabilities."""
        expected, logprobs = self.reference.run(self.tokenizer.encode(prompt.text) + answer, prompt.image)
        expected, rows = expected[: len(expected) - len(answer)], self.prefill(prompt).rows.float().cpu()
        if rows.shape != expected.shape:
            self.report(ROWS, False, f"{case}: {len(rows)} tokens, not {len(expected)}")
            return logprobs
        errors = ((rows - expected).norm(dim=-1) / expected.norm(dim=-1)).amax(dim=1)
        wrong = len(rows) - int((errors <= ROW_TOLERANCE).sum())
        detail = f"{case}: {wrong} of {len(rows)} tokens are wrong, by up to {errors.max():.1%}"
        self.report(ROWS, wrong == 0, detail)
        return logprobs

    def prefill(self, prompt: Prompt) -> Prefill:
        return next(each for each in reversed(self.server.prefills) if each.text == prompt.text)

    def report(self, name: str, right: bool, detail: str) -> None:
        self.all_right &= probe.check(name, right, "" if right else detail)
