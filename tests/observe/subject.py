"""Running subject.c, the program that the scripts here observe."""

import os
import subprocess

import e2e

PROGRAM = os.environ["SUBJECT"]
SANITIZED = os.environ["SANITIZERS"] != "none"


def environment(variables):
    return {**os.environ, **{name: str(value) for name, value in variables.items()}}


def run(scene, **variables):
    return subprocess.run(
        [PROGRAM, scene],
        env=environment(variables),
        capture_output=True,
        text=True,
        timeout=e2e.PATIENCE,
    )


class TestCase(e2e.TestCase):
    def start_scene(self, scene, **variables):
        process = subprocess.Popen(
            [PROGRAM, scene],
            env=environment(variables),
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )
        self.addCleanup(process.__exit__, None, None, None)
        self.addCleanup(process.kill)
        return process
