from tokcore.cli import main

raise SystemExit(main())
