import subprocess
import sys


def test_an_inspection_does_without_the_slow_imports_which_still_load_when_used(tmp_path):
    script = f"""
import sys
from thermoskl.workflow.startup import import_scikit_learn
import_scikit_learn()
import thermoskl as tk
wall = tk.datasets.make_mural((48, 48), 60, random_state=0).recording
tk.inspect_recording(wall).save({str(tmp_path)!r})
assert not {{"scipy.stats", "matplotlib", "torch", "skops"}} & set(sys.modules)
from sklearn.impute import SimpleImputer
assert SimpleImputer(strategy="most_frequent").fit([[1], [2], [2]]).statistics_ == 2
"""
    subprocess.run([sys.executable, "-c", script], check=True)
