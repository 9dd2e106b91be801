from stelnet_tf.cli import main

raise SystemExit(main())
