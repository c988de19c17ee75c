#!/bin/sh
echo "I will $TASK, with $*"
