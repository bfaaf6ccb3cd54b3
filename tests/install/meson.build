# A user's project, not a part of Brood's build. check_install.py writes its subprojects/brood.wrap.
project('consumer', 'c')

executable('shared', 'consumer.c', dependencies: dependency('brood'))
executable('static', 'consumer.c', dependencies: dependency('brood', static: true))
