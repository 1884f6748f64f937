# Progress goes to standard error and the job's log file; standard output holds only results.
version: 1
disable_existing_loggers: false
formatters:
  short: {format: "[%(asctime)s] %(message)s", datefmt: "%H:%M:%S"}
handlers:
  console: {class: logging.StreamHandler, formatter: short, stream: "ext://sys.stderr"}
  file:
    class: logging.FileHandler
    formatter: short
    encoding: utf-8
    filename: ${hydra.runtime.output_dir}/${hydra.job.name}.log
root: {level: WARNING, handlers: [console, file]}
loggers:
  knnmt_exp: {level: INFO}
