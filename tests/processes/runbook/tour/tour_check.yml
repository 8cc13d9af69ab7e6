id: tour_check
workspace: app
inputs:
  ticket: {required: true}
turns:
  probe:
    run: echo "probe $INPUT_TICKET" >> ran; until [ -e probe.go ]; do sleep 0.02; done
    next: {success: completed}
