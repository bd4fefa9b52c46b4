# Add any callback of Lightning as a block: +callbacks.<name>._target_=<its class>. Each stage gets a new one.
{}
