title: "Triple extraction with spacy-odrte"
description: >
  Train, evaluate and package a triple extractor. With no options it uses the sample corpus. Set a
  variable after the project's folder: `spacy project run train . --vars.dataset webnlg`.

vars:
  # sample, webnlg, webnlg_star, nyt, nyt_star, conll04, scierc, or a name for your own files.
  dataset: "sample"
  # A local folder with a public data set's files, used instead of downloading them.
  source: ""
  # Your own files go here. With dev "", a tenth of train is held out.
  train: "assets/${vars.dataset}/train.jsonl"
  dev: "assets/${vars.dataset}/dev.jsonl"
  test: "assets/${vars.dataset}/test.jsonl"
  # fast, accurate, paper or cnn.
  preset: "fast"
  lang: "en"
  gpu_id: -1
  # 0 suits the size of the data.
  epochs: 0
  # "resume" continues an interrupted run and keeps a finished one; "overwrite" starts again.
  mode: "resume"
  # exact, span, last-word, first-word, cluster or any-mention.
  match: "exact"
  # For `ablate` and `thesis`: "small" is sized for 2 cores, and "full" is the paper's, for a GPU.
  size: "small"
  # For `thesis`: annotations, ideas, pretraining or sweep.
  experiment: "annotations"
  # For the `docred` commands: document-small or document.
  document_preset: "document-small"
  output: "training/${vars.dataset}/${vars.preset}"
  package_name: "triples_${vars.dataset}"
  version: "0.1.0"

directories: ["training", "packages"]

workflows:
  all: ["train", "evaluate", "package"]
  docred: ["docred-train", "docred-package"]

commands:
  - name: "train"
    help: "Train a pipeline. To replace a finished one, pass --vars.mode overwrite."
    script:
      - "python -m spacy_odrte fetch ${vars.dataset} train '${vars.train}' --source '${vars.source}'"
      - "python -m spacy_odrte fetch ${vars.dataset} dev '${vars.dev}' --source '${vars.source}'"
      - >-
        python -m spacy_odrte train '${vars.train}' --dev '${vars.dev}' --output '${vars.output}'
        --preset ${vars.preset} --lang ${vars.lang} --gpu-id ${vars.gpu_id}
        --epochs ${vars.epochs} --${vars.mode}

  - name: "evaluate"
    help: "Score the trained pipeline on the test file."
    script:
      - "python -m spacy_odrte fetch ${vars.dataset} test '${vars.test}' --source '${vars.source}'"
      - >-
        python -m spacy_odrte evaluate '${vars.output}/model-best' '${vars.test}'
        --match ${vars.match} --gpu-id ${vars.gpu_id}

  - name: "ablate"
    help: "Train and score the OD-RTE paper's ablations."
    script:
      - "python -m spacy_odrte fetch ${vars.dataset} train '${vars.train}' --source '${vars.source}'"
      - "python -m spacy_odrte fetch ${vars.dataset} dev '${vars.dev}' --source '${vars.source}'"
      - "python -m spacy_odrte fetch ${vars.dataset} test '${vars.test}' --source '${vars.source}'"
      - >-
        python -m benchmarks.ablations '${vars.train}' '${vars.test}'
        'training/${vars.dataset}/ablations-${vars.size}' --dev '${vars.dev}' --size ${vars.size}
        --lang ${vars.lang} --match ${vars.match} --gpu-id ${vars.gpu_id} --epochs ${vars.epochs}

  - name: "package"
    help: "Build an installable wheel of the trained pipeline under packages/."
    script:
      - >-
        python -m spacy package '${vars.output}/model-best' packages
        --name ${vars.package_name} --version ${vars.version} --build wheel --force

  - name: "docred-train"
    help: "Train docre on DocRED, choosing on documents held out of its training set."
    script:
      - "python -m spacy_odrte fetch docred train assets/docred/train.jsonl --source '${vars.source}'"
      - >-
        python -m spacy_odrte train assets/docred/train.jsonl
        --output 'training/docred/${vars.document_preset}' --preset ${vars.document_preset}
        --gpu-id ${vars.gpu_id} --epochs ${vars.epochs} --${vars.mode}

  - name: "docred-evaluate"
    help: "Score it on DocRED's dev set, with the gold entities and then from raw text."
    script:
      - "python -m spacy_odrte fetch docred dev assets/docred/dev.jsonl --source '${vars.source}'"
      - >-
        python -m spacy_odrte evaluate 'training/docred/${vars.document_preset}/model-best'
        assets/docred/dev.jsonl --train assets/docred/train.jsonl --gpu-id ${vars.gpu_id}
      - >-
        python -m spacy_odrte evaluate 'training/docred/${vars.document_preset}/model-best'
        assets/docred/dev.jsonl --find-entities --gpu-id ${vars.gpu_id}

  - name: "docred-package"
    help: "Build an installable wheel of it, en_docred, under packages/."
    script:
      - >-
        python -m spacy package 'training/docred/${vars.document_preset}/model-best' packages
        --name docred --version ${vars.version} --build wheel --force

  - name: "thesis"
    help: "Run one of the thesis's experiments on DocRED. Run `odrte download` first."
    script:
      - "python -m spacy_odrte fetch docred train assets/docred/train.jsonl --source '${vars.source}'"
      - "python -m spacy_odrte fetch docred dev assets/docred/dev.jsonl --source '${vars.source}'"
      - >-
        python -m benchmarks.thesis ${vars.experiment} assets/docred/train.jsonl
        assets/docred/dev.jsonl 'training/docred/thesis-${vars.size}' --size ${vars.size}
        --gpu-id ${vars.gpu_id} --epochs ${vars.epochs}
