// Leaks 2,000 sessions through an event for each line of its input.
using System;

namespace App
{
    class Clock
    {
        public event EventHandler Tick;

        public void Advance()
        {
            if (Tick != null)
                Tick(this, EventArgs.Empty);
        }
    }

    class Session
    {
        readonly byte[] buffer = new byte[2000];

        public void OnTick(object sender, EventArgs args) { buffer[0]++; }
    }

    static class Program
    {
        static readonly Clock SharedClock = new Clock();

        static void Main()
        {
            do
            {
                for (int i = 0; i < 2000; i++)
                    SharedClock.Tick += new Session().OnTick;
                SharedClock.Advance();
                Console.WriteLine("ready");
            } while (Console.ReadLine() != null);
        }
    }
}
