# The built-in simulator supplies the events.
simulated: true
