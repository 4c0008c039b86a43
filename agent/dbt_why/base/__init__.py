"""What every room needs: settings, masking, limits and text."""
