"""What a sample of verified rows supports, whatever the noise."""
