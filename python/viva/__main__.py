import sys

from viva._cli.main import main

sys.exit(main())
