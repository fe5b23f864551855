# The addresses given to `monitord --prometheus`, or to `notify.prometheus` in the trainers' config.
- targets: ["127.0.0.1:9464"]
