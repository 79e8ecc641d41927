# For `ray job submit --working-dir . --runtime-env jobs/runtime-env.yaml`, from the repository's root.
# The job runs this checkout's code and weights. The nodes bring the dependencies, as the image in infra/ does.
# Keep credentials out of this file: Ray shows a job's environment in its dashboard.
py_modules:
  - pipeline/steadyreel
excludes:
  - /.git
  - /.venv
  - /benchmarks
  - /docs
  - /tests
  - __pycache__
env_vars:
  PYTHONUNBUFFERED: "1"
