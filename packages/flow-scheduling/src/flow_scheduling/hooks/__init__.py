"""The listener, which takes events in, stores them and fires their workflows."""
