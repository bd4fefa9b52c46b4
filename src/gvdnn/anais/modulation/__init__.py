"""From rates against time to the amplitude of an annual modulation."""
