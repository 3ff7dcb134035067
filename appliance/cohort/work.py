"""What a worker does with one task. Only workers import this, and with it torch."""

import warnings

from appliance.cohort import folders
from appliance.cohort.tasks import Options, Task
from appliance.inference.analysis import Site, analyse
from appliance.inference.model import load_model
from appliance.result import Result
from appliance.scp.intake import read_scan


def do(task: Task, options: Options) -> Result:
    # pydicom's remarks on sloppy headers would quote them.
    warnings.filterwarnings("ignore", module="pydicom|highdicom")
    model, folder = load_model(options.inference), options.out and options.out / task.folder
    inputs = folders.describe_inputs(task, options, model.version)
    if folder and (result := folders.finished(folder, inputs)):
        return result
    result = analyse(read_scan(task.found.open(), task.given), model, Site.of(options.settings), options.reports)
    if folder:
        folders.write_all(result, task, options, folder, inputs)
    return result.model_copy(update={"arrays": {}})
