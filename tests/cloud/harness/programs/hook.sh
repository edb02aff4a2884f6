#!/bin/sh
# An operator's command that a test can stall or fail. Arguments: DIRECTORY before|after HOST.
echo "$2" >> "$1/$3.runs"
while [ -e "$1/$3.$2.stall" ]; do sleep 0.1; done
[ ! -e "$1/$3.$2.fail" ]
