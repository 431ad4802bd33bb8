hydra:
  run:
    dir: stopped_command
  sweep:
    dir: multirun/${now:%Y-%m-%d}/${now:%H-%M-%S-%f}
    subdir: ${hydra.job.num}
  launcher:
    _target_: hydra._internal.core_plugins.basic_launcher.BasicLauncher
  sweeper:
    _target_: hydra._internal.core_plugins.basic_sweeper.BasicSweeper
    max_batch_size: null
    params: null
  help:
    app_name: tabprobe
    header: "tabprobe: how easily is a tabular classifier evaded, and would anyone\
      \ notice?\n\n  tabprobe attack=hsj dataset=hate model=rf\n  tabprobe dataset=file\
      \ dataset.path=loans.csv dataset.label=default model=file model.path=model.json\n\
      \  tabprobe -m attack=hsj,whittle model=xgb,rf && tabprobe task=compare\n"
    footer: 'Add --cfg job to a command to see all its settings, such as attack.steps,
      without running it.

      -m sweeps over lists of values, and --hydra-help gives Hydra''s other flags.

      '
    template: '${hydra.help.header}

      == Configuration groups ==

      Compose your configuration from those groups (group=option)


      $APP_CONFIG_GROUPS


      == Config ==

      Override anything in the config (foo.bar=value)


      $CONFIG


      ${hydra.help.footer}

      '
  hydra_help:
    template: 'Hydra (${hydra.runtime.version})

      See https://hydra.cc for more info.


      == Flags ==

      $FLAGS_HELP


      == Configuration groups ==

      Compose your configuration from those groups (For example, append hydra/job_logging=disabled
      to command line)


      $HYDRA_CONFIG_GROUPS


      Use ''--cfg hydra'' to Show the Hydra config.

      '
    hydra_help: ???
  hydra_logging:
    version: 1
    formatters:
      simple:
        format: '[%(asctime)s][HYDRA] %(message)s'
    handlers:
      console:
        class: logging.StreamHandler
        formatter: simple
        stream: ext://sys.stdout
    root:
      level: INFO
      handlers:
      - console
    loggers:
      logging_example:
        level: DEBUG
    disable_existing_loggers: false
  job_logging:
    version: 1
    root:
      level: ERROR
    disable_existing_loggers: true
  env: {}
  mode: RUN
  searchpath: []
  callbacks: {}
  output_subdir: .hydra
  overrides:
    hydra:
    - hydra.run.dir=stopped_command
    - hydra.mode=RUN
    task:
    - dataset=file
    - dataset.path=table.csv
    - dataset.label=approved
    - n_jobs=1
    - rows=12
    - model=file
    - model.path=booster.ubj
    - epsilon=0.1
    - detector=none
    - weak_spots=false
  job:
    name: cli
    chdir: null
    override_dirname: dataset.label=approved,dataset.path=table.csv,dataset=file,detector=none,epsilon=0.1,model.path=booster.ubj,model=file,n_jobs=1,rows=12,weak_spots=false
    id: ???
    num: ???
    config_name: config
    env_set: {}
    env_copy: []
    config:
      override_dirname:
        kv_sep: '='
        item_sep: ','
        exclude_keys: []
  runtime:
    version: 1.3.8
    version_base: '1.3'
    cwd: .
    config_sources:
    - path: hydra.conf
      schema: pkg
      provider: hydra
    - path: conf
      schema: file
      provider: main
    - path: ''
      schema: structured
      provider: schema
    output_dir: ./stopped_command
    choices:
      experiment: none
      dependents: default
      defense: none
      detector: none
      attack: default
      model: file
      dataset: file
      task: evaluate
      preset/defense: none/none
      preset/dataset: none/file
      preset/attack: none/default
      hydra/env: default
      hydra/callbacks: null
      hydra/job_logging: disabled
      hydra/hydra_logging: default
      hydra/hydra_help: default
      hydra/help: default
      hydra/sweeper: basic
      hydra/launcher: basic
      hydra/output: default
  verbose: false
