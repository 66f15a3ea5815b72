"""Cells that run again and out of order, with their ids, through Jupyter's own client.

python tests/jupyter/edits.py
"""

import unittest

from jupyter_client.manager import start_new_kernel

TIMEOUT_SECONDS = 60

CELLS = {
    "settings": "rate = 0.5\ntarget = 3.0",
    "weights": "shared w = 0.0",
    "loss": "params = [w]\nloss = (w - target) ** 2",
    "train": "fn train() { sgd(loss, params, rate) }",
    "loop": "for i in range(5) { train() }\nprint(w)",
}


class Edits(unittest.TestCase):
    def setUp(self) -> None:
        manager, self.client = start_new_kernel(kernel_name="tallow")
        self.addCleanup(manager.shutdown_kernel)
        self.addCleanup(self.client.stop_channels)
        for cell, code in CELLS.items():
            self.run_cell(cell, code)

    def run_cell(self, cell: str, code: str) -> str:
        """What the cell prints, or its error's message."""
        content = {"code": code, "silent": False}
        request = self.client.session.msg("execute_request", content, metadata={"cellId": cell})
        self.client.shell_channel.send(request)
        shown = ""
        while True:
            message = self.client.get_iopub_msg(timeout=TIMEOUT_SECONDS)
            if message["parent_header"].get("msg_id") != request["msg_id"]:
                continue
            output = message["content"]
            shown += str(output.get("text", output.get("evalue", "")))
            if output.get("execution_state") == "idle":
                return shown

    def test_the_loop_trains_new_weights(self) -> None:
        self.run_cell("weights", "shared w = 100.0")
        printed = self.run_cell("loop", CELLS["loop"])
        self.assertEqual(printed, "rebuilt `loss`, `params` and `train`\n3.0\n")

    def test_edits_out_of_order_all_count(self) -> None:
        self.run_cell("loss", "params = [w]\nloss = (w + target) ** 2")
        self.run_cell("weights", "shared w = 1.0")
        self.run_cell("settings", "rate = 0.5\ntarget = 7.0")
        self.assertEqual(self.run_cell("loop", CELLS["loop"]).splitlines()[-1], "-7.0")

    def test_a_new_cell_is_not_an_edit(self) -> None:
        self.run_cell("another", "rate = 0.1")
        self.assertIn("`train` is stale: `rate`", self.run_cell("loop", CELLS["loop"]))


if __name__ == "__main__":
    unittest.main()
